"""The report as a web page, and charts."""
