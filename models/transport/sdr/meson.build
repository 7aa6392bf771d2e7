sources += files(
  'layout.c',
  'probing.c',
  'receipts.c',
  'receiver.c',
  'sdr.c',
  'sender.c',
)
