sources += files('holds.c', 'links.c', 'messages.c', 'sampling_model.c', 'skips.c', 'steadiness.c', 'tallies.c', 'windows.c')
