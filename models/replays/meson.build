sources += files('drift.c', 'replays.c')
