/* The man page, made from the commands' own help. */
#pragma once

#include "app/command.h"

void loom_print_man_page(const loom_command *const *commands, size_t count);
