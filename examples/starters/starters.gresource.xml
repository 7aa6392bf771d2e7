<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/loomsim/starters">
    <file>collective.cfg</file>
    <file>congestion.cfg</file>
    <file>rollout.cfg</file>
    <file>step.cfg</file>
    <file>sweep.cfg</file>
  </gresource>
</gresources>
