"""A learner that composes: it induces a synchronous grammar, and learns to choose among parses.

The grammar has one nonterminal, as in Shaw et al. (2021). Nothing here knows any one language.
"""
