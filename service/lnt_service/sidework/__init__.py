"""What runs in sidecars: all that needs Polars, SciPy or torch, or memory in step with its input.

The API imports none of it, and names its functions through `lnt_service.errands`. So what they take and give must be
defined outside this package.
"""
