"""A data-parallel trainer for any `Task`."""
