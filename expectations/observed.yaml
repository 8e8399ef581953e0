# Checks the profile of each other tag. `critical` stops the area; `warning` is reported.
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: present, min_value: 1}
    severity: critical
    description: is not among the data's numeric tags
  - type: expect_column_values_to_be_between
    kwargs: {column: coverage, min_value: 0.05}
    severity: warning
    description: is seldom measured
  - type: expect_column_values_to_be_between
    kwargs: {column: changes, min_value: 1}
    severity: warning
    description: is constant, so the model does not read it
  - type: expect_column_values_to_be_between
    kwargs: {column: outside_limits, max_value: 0}
    severity: warning
    description: has values outside its limits, which are treated as missing
  - type: expect_column_values_to_be_between
    kwargs: {column: longest_gap_horizons, max_value: 1}
    severity: warning
    description: has a gap longer than the horizon
  - type: expect_column_values_to_be_between
    kwargs: {column: missed_changes, max_value: 30}
    severity: warning
    description: looks frozen
  - type: expect_column_values_to_be_between
    kwargs: {column: wild_values, max_value: 0}
    severity: warning
    description: has values far outside its usual range; `limits` would remove them
