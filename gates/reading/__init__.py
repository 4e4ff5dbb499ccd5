"""Reading what a model wrote: JSON, numbers, final answers and signs of a mistake."""
