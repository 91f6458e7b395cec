# From the root of the checkout:
#
#   docker build -f launch/Dockerfile -t jaxsym .
#   docker run --gpus=all --user "$(id -u)" -v "$PWD:/work" jaxsym sweep run SWEEP --device=gpu
#
# EXTRA may be cuda12, cuda13, tpu, or empty for CPUs. The CUDA wheels bring their own libraries.
FROM python:3.15-slim
ARG EXTRA=cuda12

COPY LICENSE README.md pyproject.toml setup.cfg /source/
COPY jaxsym /source/jaxsym
RUN pip install --no-cache-dir "/source${EXTRA:+[$EXTRA]}"

ENV XDG_CACHE_HOME=/tmp/cache MPLCONFIGDIR=/tmp/matplotlib
USER nobody
WORKDIR /work
ENTRYPOINT ["jaxsym"]
