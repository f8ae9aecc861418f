# A scalar zero-sum mean-field game, modelled on the example of Carmona,
# Hamidouche, Laurière and Tan (2020). Its numbers have not been checked
# against their paper.
A: 0.4
A_bar: 0.4
B1: 0.4
B1_bar: 0.4
B2: 0.3
B2_bar: 0.3
Q: 0.4
Q_bar: 0.4
R1: 0.4
R1_bar: 0.4
R2: 0.4
R2_bar: 0.4
gamma: 0.9

# The variance of a state that is uniform on [-1, 1].
init_cov: 0.3333333333333333
init_cov_common: 0.3333333333333333
noise_cov: 0.01
noise_cov_common: 0.01
