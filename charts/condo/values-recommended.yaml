# What makes bringing a machine a good deal. It is off by default, since it changes the class of people's pods.

# A group's pods on its own machines get a class that quotas can leave out. Then run: kubectl condo quota -A --apply
ownerClasses:
  enabled: true

# Owners' and guests' pods start in a fair order. Autoscalers do not see a pod while it waits there.
queue:
  enabled: true

# What a group offers comes back as a share of everybody's idle machines. Set base to your own kind of GPU.
earnedSpot:
  enabled: true

# Everybody can see the pools and the ledger, and so find idle machines.
# On GKE, set viewer.subjects to your own groups.
viewer:
  enabled: true
