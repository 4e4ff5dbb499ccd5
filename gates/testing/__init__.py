"""Running Python tests on an answer: reading the tests, and what runs them inside the sandbox."""
