gamma: 0.95
dt: 0.1
continuous: true
A: [
  [0, 1],
  [-2, -0.5]]
B1: [
  [0],
  [1]]
B2: [
  [0.25],
  [0]]
Q: [4, 1]
R1: 2
R2: 50
A_bar: [
  [0, 0],
  [0.125, 0]]
B1_bar: [
  [0],
  [0.5]]
B2_bar: [
  [0],
  [0.75]]
Q_bar: [
  [-3, 0.5],
  [0.5, 0]]
R1_bar: 1.5
R2_bar: 10
init_cov: 3
init_cov_common: [5, 6]
noise_cov: 1e-05
noise_cov_common: [0.01, 0.02]
init_mean: [7, -7]
x_ref: [8, 0]
u_ref: [0.3]
u_min: [null]
u_max: [9]
