"""Audits and galleries of a prior (appendix B.2.8 and B.3)."""
