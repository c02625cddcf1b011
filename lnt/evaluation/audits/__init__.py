"""The statistics of an audit: which rows to label, and what their labels say about two models."""
