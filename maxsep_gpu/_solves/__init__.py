"""Closed-form fits on the array API: statistics, ridge systems, and the ESZSL formula over them."""
