sources += files('llm.c')

subdir('model')
subdir('serving')
subdir('training')
