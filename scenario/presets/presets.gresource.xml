<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/loomsim/presets">
    <file>connectx.cfg</file>
    <file>dcqcn-paper.cfg</file>
    <file>lossy.cfg</file>
    <file>ns3-hpcc.cfg</file>
    <file>pfc-only.cfg</file>
    <file>sonic-ecn.cfg</file>
  </gresource>
</gresources>
