<?xml version="1.0" encoding="UTF-8"?>
<root>
 <tabbed_widget name="Main Window" parent="main_window">
  <Tab tab_name="simgap" containers="1">
   <Container>
    <DockSplitter orientation="-" count="4" sizes="0.25;0.25;0.25;0.25">
     <DockArea name="Flange load, kg">
      <plot mode="TimeSeries" style="Lines">
       <curve name="/simgap/load_estimate/inertia/m" color="#1668b8"/>
       <curve name="/simgap/flange_load/inertia/m" color="#c0332b"/>
      </plot>
     </DockArea>
     <DockArea name="Force on the flange, N">
      <plot mode="TimeSeries" style="Lines">
       <curve name="/simgap/wrench/wrench/force/x" color="#1668b8"/>
       <curve name="/simgap/wrench/wrench/force/y" color="#c0332b"/>
       <curve name="/simgap/wrench/wrench/force/z" color="#1a7a4c"/>
      </plot>
     </DockArea>
     <DockArea name="Evidence of a change">
      <plot mode="TimeSeries" style="Lines">
       <curve name="/simgap/status/evidence" color="#1668b8"/>
       <curve name="/simgap/status/threshold" color="#c0332b"/>
      </plot>
     </DockArea>
     <DockArea name="Residual RMS, N m">
      <plot mode="TimeSeries" style="Lines">
       <curve name="/simgap/status/joints[0]/residual_rms" color="#1668b8"/>
       <curve name="/simgap/status/joints[1]/residual_rms" color="#c0332b"/>
       <curve name="/simgap/status/joints[2]/residual_rms" color="#1a7a4c"/>
       <curve name="/simgap/status/joints[3]/residual_rms" color="#eda21b"/>
       <curve name="/simgap/status/joints[4]/residual_rms" color="#7a2e8e"/>
       <curve name="/simgap/status/joints[5]/residual_rms" color="#2a9db0"/>
       <curve name="/simgap/status/joints[6]/residual_rms" color="#5a6674"/>
      </plot>
     </DockArea>
    </DockSplitter>
   </Container>
  </Tab>
  <currentTabIndex index="0"/>
 </tabbed_widget>
 <use_relative_time_offset enabled="1"/>
 <streaming_buffer_size value="60"/>
 <Plugins>
  <plugin ID="ROS2 Topic Subscriber">
   <use_header_stamp value="false"/>
   <discard_large_arrays value="false"/>
   <max_array_size value="100"/>
   <selected_topics value="/simgap/status;/simgap/wrench;/simgap/load_estimate;/simgap/flange_load"/>
  </plugin>
 </Plugins>
 <previouslyLoaded_Streamer name="ROS2 Topic Subscriber"/>
</root>
