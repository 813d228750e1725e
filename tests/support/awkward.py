"""Values that some layer between a stack file and a process would like to interpret."""

VALUES = {
    "SPACES": "  two  words ",
    "QUOTES": "it's \"so\" '",
    "DOLLARS": "$HOME $(id) $$ $$(x) $1 $",
    "BACKTICKS": "`id` \\n \\",
    "COMMAS": "a,b=c, d",
    "NEWLINES": "one\ntwo\n#SBATCH --nodes=9\nEND\n\n",
    "RETURN": "a\r\nb",
    "ACCENTS": "žluť é 訓練",
    "TEMPLATES": "{{ x }} {% y %} %j !! * ; & #",
    "EMPTY": "",
}
