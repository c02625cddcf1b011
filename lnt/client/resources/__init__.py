"""The parts of `lnt.Client`, one for each resource of the service."""
