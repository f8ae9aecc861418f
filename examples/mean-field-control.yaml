# The scalar mean-field control problem of Mathieu Laurière's mfrl-tutorial-code.
A: [[0.5]]
A_bar: [[0.5]]
B1: [[0.5]]
B1_bar: [[0.5]]
Q: 0.5
Q_bar: 0.5
R1: 0.5
R1_bar: 0.5
gamma: 0.9
# The variance of a start that is uniform on [-1, 1].
init_cov: 0.3333333333333333
init_cov_common: 0.3333333333333333
noise_cov: 0.01
noise_cov_common: 0.01
