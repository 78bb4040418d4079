# bash completion for paimonfs: commands and flags come from the program, all else is a path.
_paimonfs() {
	local word=${COMP_WORDS[COMP_CWORD]} choices=
	if [[ $word == -* ]]; then
		choices=$("${COMP_WORDS[@]:0:COMP_CWORD > 1 ? 2 : 1}" - --generate-bash-completion 2>/dev/null)
	elif ((COMP_CWORD == 1)); then
		choices=$("${COMP_WORDS[0]}" --generate-bash-completion 2>/dev/null)
	elif ((COMP_CWORD == 2)) && [[ ${COMP_WORDS[1]} == tag || ${COMP_WORDS[1]} == branch ]]; then
		choices='create delete'
	fi
	COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _paimonfs paimonfs
