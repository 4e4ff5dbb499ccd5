"""A module for each page. Its `page` reads what the template of the same name shows."""
