# Rows in which an answer marked wrong plainly gives the reference's value. Model-labelled, by reading
# the end of each answer marked wrong that the comparison calls the same as one marked right.

# The right value without <answer> tags; in simple_geometry, 50.0 for 50.
rgym_mistral24b_sonnet4:
  rgym-family_relationships: [0, 4]
  rgym-needle_haystack: [2, 3, 5, 6, 9, 10]
  rgym-number_format: [1, 3, 4, 5, 8, 9, 10]
  rgym-simple_geometry: [0, 4, 5]
