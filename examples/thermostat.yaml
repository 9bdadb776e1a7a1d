# A heater switches on below `low` and off above `high`. Finds the two thresholds that give a cycle of 30 minutes
# with a mean temperature of 20 degrees.
simulator: hybrid
settings: {steps: 1, dt: 120}
model:
  state: [temperature, heater, area, cycle_area]  # `area` integrates the temperature since the last switch-off.
  flow:
    temperature: (outside - temperature) / lag + power * heater
    area: temperature
  events:
    - {when: temperature - high, direction: rising, set: {heater: 0, area: 0, cycle_area: area}}
    - {when: temperature - low, direction: falling, set: {heater: 1}}
inputs: {temperature: 15, heater: 1, area: 0, cycle_area: 0, outside: 5, lag: 60, power: 0.6, low: 17, high: 19}
objective:  # Events 0 and 2 are the first two switch-offs.
  - "(event_time[2] - event_time[0] - 30)^2"
  - "(cycle_area / (event_time[2] - event_time[0]) - 20)^2"
optimizer: {method: lbfgs, learning_rate: 0.1, tolerance: 1.0e-6, variables: [low, high]}
