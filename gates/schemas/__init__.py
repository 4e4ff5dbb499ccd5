"""JSON Schemas: vetting one, and validating a value against it."""
