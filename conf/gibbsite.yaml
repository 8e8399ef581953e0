# Three simulated gibbsite precipitation areas, and a soft sensor.
# `plantcast demo` writes their data beside a copy of this file.
plant: gibbsite

defaults:
  time: date
  step: 1D
  horizon: 60
  targets: [F45, F150, AC]
  controls: [Q, T1, Tn, Cs]
  helpers: [F10, F20, F30, F63, F100] # extra outputs of the papers' networks
  ignore: [F5, F50, F125] # recorded, but not in the gibbsite paper's networks
  tags:
    F45: {unit: "%", limits: [0, 100]}
    F150: {unit: "%", limits: [0, 100]}
    AC: {limits: [0, 1]}
    Q: {unit: m³/h, limits: [0, 1000]}
    T1: {unit: °C, limits: [40, 90]}
    Tn: {unit: °C, limits: [30, 80]}
    Cs: {unit: g/L, limits: [300, 1200]}
    A: {unit: g/L, limits: [80, 220]}
    C: {unit: g/L, limits: [150, 350]}
    S: {unit: g/L, limits: [150, 350]}

areas:
  area3:
    source: data/area3.csv
    known: [A, C, S, Qs3, Qs6]
  area6:
    source: data/area6.csv
    known: [A, C, S, Qs6]
  area10:
    source: data/area10.csv
    known: [A, C, S, Qs3, Qs6]
  area10-lab: # area 10, if its lab measured A/C only once a week
    source: data/area10-lab.csv
    horizon: 0
    targets: [AC]
    helpers: []
    quantiles: [0.05, 0.95]
    tags:
      AC: {delay: 2D, spec: [null, 0.362]}
