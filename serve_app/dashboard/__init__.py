"""The dashboard: a module and a template for each page. `api/dashboard` serves them."""
