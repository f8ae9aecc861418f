# A cart of unit mass. Its state is place and speed; player 2 is the wind.
continuous: true
dt: 0.05
A: [[0, 1], [0, 0]]
B1: [0, 1]
B2: [0, 1]
Q: [4, 1]
Q_bar: [-3, 0]  # keeping the spacing matters more than keeping to the timetable
R1: 1
R2: 10
u_min: -3
u_max: 3
