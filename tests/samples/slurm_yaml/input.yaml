---
- topology: main
  cluster_default: true
  tree:
    switches:
      - switch: top
        children: s[0-1]
      - {switch: s0, nodes: "n[1-2]"}
      - switch: s1
        nodes: n3,n4
- topology: racks
  block:
    block_sizes: [2, 4]
    blocks:
      - block: b0
        nodes: n[1-4]
