"""The public scoring functions, their arguments, and the prototypes that they score against."""
