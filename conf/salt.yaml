# Four simulated salt evaporators: 589 numeric tags, a record a minute, no planned inputs.
# `plantcast demo --plant salt` writes their data beside a copy of this file.
plant: salt

areas:
  evaporation:
    source: data/evaporation.csv
    time: time
    step: 1min
    horizon: 30
    split: {validation: 0.125, test: 0.125} # the salt paper tests on the last 10,000 of 80,000 records
    targets:
      - EV11_solid_ratio
      - EV12_solid_ratio
      - EV13_solid_ratio
      - EV14_solid_ratio
      - EV11_steam_pressure
      - EV12_steam_pressure
      - EV13_steam_pressure
      - EV14_steam_pressure
      - EV11_leg_flow
      - EV12_leg_flow
      - EV13_leg_flow
      - EV14_leg_flow
    ignore: [EV11_mode, EV12_mode, EV13_mode, EV14_mode, brine_pump_on_duty, shift] # text, which the paper has not
    tags:
      EV11_solid_ratio: {unit: "%", limits: [0, 100]}
      EV12_solid_ratio: {unit: "%", limits: [0, 100]}
      EV13_solid_ratio: {unit: "%", limits: [0, 100]}
      EV14_solid_ratio: {unit: "%", limits: [0, 100]}
      EV11_steam_pressure: {unit: kPa, limits: [0, 500]}
      EV12_steam_pressure: {unit: kPa, limits: [0, 500]}
      EV13_steam_pressure: {unit: kPa, limits: [0, 500]}
      EV14_steam_pressure: {unit: kPa, limits: [0, 500]}
      EV11_leg_flow: {unit: m³/h, limits: [0, 120]}
      EV12_leg_flow: {unit: m³/h, limits: [0, 120]}
      EV13_leg_flow: {unit: m³/h, limits: [0, 120]}
      EV14_leg_flow: {unit: m³/h, limits: [0, 120]}
