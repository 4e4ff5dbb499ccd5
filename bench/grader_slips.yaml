# Rows in which an answer marked wrong plainly gives the reference's value. Model-labelled, by reading
# the end of each answer marked wrong that the comparison calls the same as one marked right.

# The grader takes the last number: 16, in "Kylar needs to pay $64 for the 16 glasses."
gsm8k_mixtral_gpt4:
  gsm8k: [5, 18, 27, 30, 48, 74, 123, 156, 184, 190, 235, 255, 277, 287, 288, 289, 328, 335, 362, 412,
    451, 510, 554, 605, 616, 638, 674, 705, 709, 713, 730, 750, 760, 847, 861, 903, 922, 935, 1051, 1080,
    1087, 1133, 1134, 1136, 1141, 1244, 1248, 1265]

# The right value without <answer> tags; in simple_geometry, 50.0 for 50.
rgym_mistral24b_sonnet4:
  rgym-family_relationships: [0, 4]
  rgym-needle_haystack: [2, 3, 5, 6, 9, 10]
  rgym-number_format: [1, 3, 4, 5, 8, 9, 10]
  rgym-simple_geometry: [0, 4, 5]
