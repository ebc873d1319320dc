"""Simulators of static, spillover and regime questions (section 4.8 of the CWFM paper)."""
