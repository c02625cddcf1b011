"""The logic layer: rules as the last layer of a network, for classifying table rows and for tagging words."""
