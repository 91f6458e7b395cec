# Runs one entry of a sweep per managed job. From the root of the checkout:
#
#   gcloud storage rsync --recursive SWEEP gs://my-bucket/SWEEP
#   sky jobs launch launch/skypilot_tpu.yaml --num-jobs "$(jaxsym sweep size SWEEP --pack=1)" \
#     --env BUCKET=gs://my-bucket --env SWEEP=SWEEP --env PACK=1
#
# Without --num-jobs, only entry 0 runs.
# A preempted job starts again on a new machine, and resumes from the bucket.
name: jaxsym-tpu

resources:
  infra: gcp
  accelerators: tpu-v6e-8
  accelerator_args:
    runtime_version: v2-alpha-tpuv6e
  use_spot: true
  job_recovery:
    strategy: EAGER_NEXT_REGION

envs:
  BUCKET: gs://my-bucket
  MOUNT: /sweeps
  SWEEP: my-sweep
  PACK: "1"

workdir: .

file_mounts:
  ${MOUNT}:
    source: ${BUCKET}
    mode: MOUNT

setup: |
  set -e
  uv venv --allow-existing --python 3.15 ~/jaxsym
  uv pip install --python ~/jaxsym '.[tpu]'

run: |
  exec ~/jaxsym/bin/jaxsym sweep run "$MOUNT/$SWEEP" --device=tpu --pack="$PACK" \
    --index="$SKYPILOT_JOB_RANK"
