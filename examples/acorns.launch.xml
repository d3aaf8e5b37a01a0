<!-- ros2 launch examples/acorns.launch.xml acorns:=/path/to/.venv/bin/acorns brain:=/path/to/brain -->
<launch>
  <arg name="acorns" default="acorns" description="the command, if it is not on the PATH"/>
  <arg name="brain" description="the brain's folder"/>
  <arg name="input" default="" description="options of acorns run that choose the audio"/>
  <arg name="namespace" default="/acorns"/>

  <executable cmd="$(var acorns) run --brain $(var brain) $(var input)" output="screen"/>
  <executable cmd="$(var acorns) ros --brain $(var brain) --namespace $(var namespace)" output="screen"/>
</launch>
