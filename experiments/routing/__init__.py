"""Training, calibrating and evaluating the router (the CWFM paper)."""
