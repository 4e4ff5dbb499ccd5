"""Reading what a model wrote: JSON, numbers and signs of a mistake."""
