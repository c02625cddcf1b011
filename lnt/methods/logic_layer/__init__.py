"""Rules as a layer of the network, for tables and for tagging."""
