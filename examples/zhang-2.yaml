# Case 2 of Zhang, Yang and Başar, "Policy optimization provably converges to Nash
# equilibria in zero-sum linear quadratic games" (2019, arXiv 1906.00729).
#
# Case 1 with a stronger player 2 and a lighter Q. At the equilibrium the least
# eigenvalue of Q - K2'R2 K2 is -0.0011, so only unprojected methods reach it.
A:
  - [0.956488,  0.0816012, -0.0005]
  - [0.0741349, 0.94121,   -0.000708383]
  - [0,         0,          0.132655]
B1: [-0.00550808, -0.096, 0.867345]
B2: [0.00951892, 0.0038373, 0.2]
Q: 0.01
R1: 1
R2: 1
init_cov: 0.03
init_cov_common: 0
