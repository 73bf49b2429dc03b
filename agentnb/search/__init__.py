"""The search: a tree of candidates, and the policy that grows it."""
