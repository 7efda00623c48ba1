#!/usr/bin/env bash
# The seq2seq program on files as people keep them, and through pipes.
# Arguments: posix or windows, the saved model that reverses its input, and the command that runs the program.
set -euo pipefail
system=$1 model=$2 seq2seq=("${@:3}")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

says() { grep -qF -- "$1" "$2" || { echo "expected \"$1\" in:" && cat "$2" && false; }; }
evaluate() { "${seq2seq[@]}" evaluate --model "$model" --data "$data" "$@" 2>err; }
if [[ $system == windows ]]; then # where standard input has no path
  data=data.txt
  score() { printf '%b' "$1" >$data && evaluate "${@:2}"; }
else
  data=/dev/stdin
  score() { printf '%b' "$1" | evaluate "${@:2}"; }
fi
as_clean() { score "$@" | cmp - clean.score || { cat err && false; }; }
refused() { if score "${@:2}" >out; then echo "accepted: ${*:2}" && false; else says "$1" err; fi; }

score 'ab\tB A\nab\tX\nfade\tE D A\n' >clean.score
as_clean ';;; comment\nab B A # right\nab(2) X\nfade 1.0 E D A\n'
[[ ! -s err ]]
as_clean 'ab(2)\tB A\nab\tX\nfade\tE D A\n' --format dictionary
as_clean 'Title\n"word";"phones";"note"\nab;B A;\nab;X;"a;b"\nfade;E D A;\n'
says "warning: $data: line 2: this was taken for a header" err
as_clean 'x\ty\nab\tB A\nab\tX\nfade\tE D A\n' --header
as_clean 'Title\nB A|1|ab\nX|2|ab\nE D A|3|fade\n' --format csv --separator '|' --columns 3,1 --skip 1 --no-header
as_clean 'ab\tB A\nab\t\xd7\nfade\tE D A\n' --encoding latin-1
refused '--encoding CP1252' 'ab\tB A\nab\t\xd7\n'
refused '--columns 1,2' 'ab\tB A\tnoun\nba\tA B\tverb\n'
refused 'line 1: expected source<TAB>target' 'ab B A\n' --format pairs
refused '--format dictionary if it is, or --format pairs' 'ab(2)\tB A\n'
refused "--separator '|'" 'ab|B A\n'
refused '--skip 1 if they are titles, or --no-header' 'a,b\nword,ipa\n'
refused 'xml' 'ab B A\n' --format xml
if "${seq2seq[@]}" evaluate --model "$model" --data /dev/zero 2>err; then exit 1; fi
says 'line 1:' err

# The layout does not change the model.
train() { "${seq2seq[@]}" train --source chars --embedding 8 --encoder 8 --decoder 8 --epochs 1 "$@" 2>err || [[ -s ${*: -1} ]]; }
printf 'né\tN EY\nné\tN IY\nan\tAE N\n' >pairs.tsv
printf 'né  N EY\r\nné(2)  N IY\r\nan  AE N\r\n' | iconv -f UTF-8 -t UTF-16 >dictionary.txt
train --data pairs.tsv --model clean
train --data dictionary.txt --encoding UTF-16 --model other
cmp clean other

printf 'abc\nfed\n' | iconv -f UTF-8 -t UTF-16 >sources.txt
[[ $("${seq2seq[@]}" predict --model "$model" --encoding UTF-16 <sources.txt) == $'C B A\nD E F' ]]
if "${seq2seq[@]}" predict --model "$model" <sources.txt >out 2>err; then exit 1; fi
says 'line 1: the text is not UTF-8; name its encoding with --encoding' err

# Each whole line is answered while the pipe stays open.
mkfifo questions answers
"${seq2seq[@]}" predict --model "$model" <questions >answers 2>err &
exec 3>questions 4<answers
ask() {
  printf '%b' "$1" >&3
  read -r -t 20 answer <&4 && [[ $answer == "$2" ]] || { echo "no answer \"$2\"" && false; }
}
ask 'ab\ncd' 'B A'
ask 'e\r' 'E D C'
ask '\nAB\r\n' 'B A'
ask "$(printf '%016385d' 0)\n" ''
ask 'fa\n' 'A F'
exec 3>&-
if wait $!; then exit 1; fi
says 'line 4: the text is longer than the limit' err
