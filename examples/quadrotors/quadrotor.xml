<mujoco model="quadrotor">
  <!-- One kilogram, with 3.4 N a rotor: a thrust-to-weight ratio of about 1.4. -->
  <option timestep="0.01" density="1.2" viscosity="1.8e-5"/>
  <default>
    <motor ctrlrange="0 3.4"/>
  </default>
  <worldbody>
    <body name="frame">
      <freejoint/>
      <geom type="box" size="0.15 0.15 0.03" mass="1"/>
      <site name="front" pos="0.17 0 0"/>
      <site name="left" pos="0 0.17 0"/>
      <site name="back" pos="-0.17 0 0"/>
      <site name="right" pos="0 -0.17 0"/>
    </body>
  </worldbody>
  <actuator>
    <motor site="front" gear="0 0 1 0 0 0.02"/>
    <motor site="left" gear="0 0 1 0 0 -0.02"/>
    <motor site="back" gear="0 0 1 0 0 0.02"/>
    <motor site="right" gear="0 0 1 0 0 -0.02"/>
  </actuator>
</mujoco>
