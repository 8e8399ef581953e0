# Checks the table as a whole. `critical` stops the area; `warning` is reported.
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: records, min_value: 100}
    severity: critical
    description: has too few records to train, validate and test on; at least 100 are needed
  - type: expect_column_values_to_be_between
    kwargs: {column: horizons, min_value: 10}
    severity: critical
    description: is too short for this horizon; at least 10 horizons of records are needed
  - type: expect_column_values_to_be_between
    kwargs: {column: coverage, min_value: 0.05}
    severity: critical
    description: is nearly empty on this grid; check `step`, and look for a stray date
  - type: expect_column_values_to_be_between
    kwargs: {column: coverage, min_value: 0.8}
    severity: warning
    description: has many steps without a record
  - type: expect_column_values_to_be_between
    kwargs: {column: longest_gap_steps, max_value: 5}
    severity: warning
    description: has a gap, which is not filled
  - type: expect_column_values_to_be_between
    kwargs: {column: repeated_times, max_value: 0}
    severity: warning
    description: has times that occur more than once
  - type: expect_column_values_to_be_between
    kwargs: {column: conflicting_times, max_value: 0}
    severity: warning
    description: has different rows for one time, which are averaged, or for a lab's target the last counts; at a clock change, set `timezone`
