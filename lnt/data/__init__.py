"""From the files that users bring to rows, labels, splits and features."""
