# shellcheck shell=bash
# Completion for bash, and for zsh after bashcompinit. Every word comes from loomsim's own help.

_loomsim() {
  local program=$1 word=$2 before=$3 words
  if [ "$COMP_CWORD" = 1 ]; then
    words=$("$program" --help | awk '/^  loomsim / { print $2 }')
  elif [ "$before" = --set ] || [ "$before" = --vary ] || [ "$before" = --search ] ||
    [ "$before" = params ]; then
    words=$("$program" params | awk '/^[a-z].* = / { print $1 }')
    [ "$before" = params ] || compopt -o nospace 2>/dev/null
  elif [[ $word = -* ]]; then
    words="--help $("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE '[ [](--[a-z-]+|-[a-z]\b)' | cut -c2-)"
  elif [ "$before" = init ]; then
    words=$("$program" init --help | awk '/^  [a-z]/ { print $1 }')
  else
    return
  fi
  # shellcheck disable=SC2207 # zsh has no mapfile, and no word has a blank
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}

complete -o default -F _loomsim loomsim
