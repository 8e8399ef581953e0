# Checks the profile of each control and known tag. `critical` stops the area; `warning` is reported.
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: present, min_value: 1}
    severity: critical
    description: is not among the data's numeric tags
  - type: expect_column_values_to_be_between
    kwargs: {column: outside_limits_share, max_value: 0.5}
    severity: critical
    description: is mostly outside its limits; check the limits and the unit
  - type: expect_column_values_to_be_between
    kwargs: {column: measurements, min_value: 1}
    severity: critical
    description: has no values
  - type: expect_column_values_to_be_between
    kwargs: {column: changes, min_value: 1}
    severity: warning
    description: is constant, so its effect cannot be learnt
  - type: expect_column_values_to_be_between
    kwargs: {column: outside_limits, max_value: 0}
    severity: warning
    description: has values outside its limits, which are treated as missing
  - type: expect_column_values_to_be_between
    kwargs: {column: longest_gap_horizons, max_value: 1}
    severity: warning
    description: has a gap longer than the horizon
  - type: expect_column_values_to_be_between
    kwargs: {column: wild_values, max_value: 0}
    severity: warning
    description: has values far outside its usual range; `limits` would remove them
