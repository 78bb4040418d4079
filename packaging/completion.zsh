#compdef paimonfs
# Commands and flags come from the program; all else is a path.
if ((CURRENT == 2)); then
	compadd -- ${(f)"$(SHELL= $words[1] --generate-bash-completion 2>/dev/null)"}
elif [[ $PREFIX == -* ]]; then
	compadd -- ${(f)"$(SHELL= $words[1] $words[2] - --generate-bash-completion 2>/dev/null)"}
elif ((CURRENT == 3)) && [[ $words[2] == (tag|branch) ]]; then
	compadd create delete
else
	_files
fi
