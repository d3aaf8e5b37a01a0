<!-- ros2 launch examples/acorns.launch.xml acorns:=/path/to/.venv/bin/acorns brain:=/path/to/brain -->
<launch>
  <arg name="acorns" default="acorns" description="the command, if it is not on the PATH"/>
  <arg name="brain" description="the brain's folder"/>
  <!-- A substitution is one argument, even if it is empty or holds spaces. -->
  <arg name="input" default="--device=" description="one option of acorns run: --device=NAME, or --no-capture for audio from ROS"/>
  <arg name="audio" default="~/audio" description="the topic of that audio"/>
  <arg name="namespace" default="/acorns"/>

  <executable cmd="$(var acorns) run --brain $(var brain) $(var input)" output="screen"/>
  <executable cmd="$(var acorns) ros --brain $(var brain) --namespace $(var namespace) --audio $(var audio)" output="screen"/>
</launch>
