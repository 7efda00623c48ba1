#!/usr/bin/env bash
# The seq2seq program as a user runs it.
# Arguments: posix or windows, the saved model that reverses its input, and the command that runs the program.
set -euo pipefail
system=$1 model=$2 seq2seq=("${@:3}")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

same() { diff <(printf '%b' "$1") "$2"; }
says() { grep -qF -- "$1" "$2" || { echo "expected \"$1\" in:" && cat "$2" && false; }; }
refuses() { if "${seq2seq[@]}" "${@:2}" 2>err </dev/null; then echo "accepted: ${*:2}" && false; else says "$1" err; fi; }

# One line out for each line in, whatever is in it.
printf '\xef\xbb\xbfabc\r\n\n FACE \nb€d\n€' >sources.txt
if "${seq2seq[@]}" predict --model "$model" <sources.txt >out 2>err; then exit 1; fi
same 'C B A\n\nE C A F\n\n\n' out
says 'line 4: the model never saw "€"; --unknown skip' err
refuses 'the model never saw "€"' align --model "$model" b€d
"${seq2seq[@]}" predict --model "$model" --unknown skip <sources.txt >out 2>err
same 'C B A\n\nE C A F\nD B\n\n' out
says 'line 3: the model never saw this letter case' err
says 'line 4: the model never saw "€"' err
if printf 'ab\n%020000d\n\xff\nba\n' 0 | "${seq2seq[@]}" predict --model "$model" >out 2>err; then exit 1; fi
same 'B A\n\n\nA B\n' out
says 'line 2: the text is longer than the limit' err
says 'line 3: the text is not UTF-8' err
echo abc | "${seq2seq[@]}" predict --model "$model" --best 3 >out
[[ $(wc -l <out) == 3 ]]
says $'abc\tC B A\t-0.' out

printf 'ab\tX\nab\tB A\nabc\tC B A A\n' >references.tsv
"${seq2seq[@]}" evaluate --model "$model" --data references.tsv | tr -s ' ' | tail -n +2 >out
same ' all 2 50.00% 16.67% 1 6\n 2 1 0.00% 0.00% 0 2\n 3 1 100.00% 25.00% 1 4\n' out

# Characters on both sides, and markup that must stay text.
printf 'да\tda\nад\tad\n<д\t&d\n' >pairs.tsv
"${seq2seq[@]}" train --data pairs.tsv --source chars --target chars --epochs 40 --threads 2 --model m --encoder 8 --decoder 16 --rate 0.05 2>err
says 'left' err
printf 'ад\n<д\n' | "${seq2seq[@]}" predict --model m >out
same 'ad\n&d\n' out
"${seq2seq[@]}" align --model m --output picture.svg '<д'
says '>&lt;д<' picture.svg

# Names outside ASCII.
mkdir 模型 && cp pairs.tsv 模型/пары
"${seq2seq[@]}" train --data 模型/пары --source chars --target chars --epochs 40 --model 模型/né😀 --encoder 8 --decoder 16 --rate 0.05 2>err
[[ -s 模型/né😀 ]]
"${seq2seq[@]}" align --model 模型/né😀 --output 模型/да.svg ад
says '>д<' 模型/да.svg
refuses 'cannot read 模型/нет' predict --model 模型/нет

# Wine turns INT into Ctrl-C, and TERM into a kill.
if [[ $system == windows ]]; then stop=INT; else stop=TERM; fi

# A stop that is asked for over and over still saves the state.
"${seq2seq[@]}" train --data pairs.tsv --source chars --epochs 100000 --ensemble 1 --model long 2>stopped &
until [[ -e long.resume ]]; do kill -0 $! && sleep 0.05 || exit 1; done
refuses 'another training is writing long' train --data pairs.tsv --source chars --epochs 100000 --ensemble 1 --model long
while kill -$stop $! 2>/dev/null; do :; done
says 'the same command resumes' stopped

# The state supplies what is not given, and what is given must agree with it.
refuses 'it has epochs 100000, not 5' train --data pairs.tsv --model long --epochs 5
refuses 'long.resume (delete that to start afresh)' train --data pairs.tsv --model long --width 8
"${seq2seq[@]}" train --data pairs.tsv --model long 2>resumed &
until grep -q 'resuming after' resumed; do kill -0 $! && sleep 0.05 || exit 1; done
kill -$stop $! && ! wait $!
says '--epochs 100000' resumed

# With no flags, it chooses; and the flags that it prints give the same file.
for word in {a,b,k,d}{a,o,k,d}{a,o,b,d}; do printf '%s\t%s\n' "$word" "$(sed 's/./\U& /g' <<<"$word")"; done >words.tsv
"${seq2seq[@]}" train --data words.tsv --model chosen --threads 2 2>err
says 'chosen flags: --source chars --target words --normalisation nfd --network monotonic' err
# shellcheck disable=SC2046
"${seq2seq[@]}" train --data words.tsv --model given $(sed -n 's/^chosen flags://p' err) 2>err
cmp chosen given
echo dob | "${seq2seq[@]}" predict --model chosen >out
same 'D O B\n' out

# A flag sets only what it names, but one that only one network has selects it. Every network can be drawn.
briefly() { "${seq2seq[@]}" train --data words.tsv --epochs 1 --replace "$@" 2>err || says 'nothing was learned' err; }
briefly --model m --embedding 32
says 'chosen flags: --source chars --target words --normalisation nfd --network monotonic --ensemble 8' err
briefly --model m --decoder 24 --coverage
says '--source chars --target words --normalisation nfd --network recurrent' err
briefly --model t --validation-data words.tsv --width 8 --ensemble 2
says '--network transformer' err
says 'validation: word error' err
for drawn in chosen m t; do "${seq2seq[@]}" align --model $drawn bad >picture.svg && says '</svg>' picture.svg; done
briefly --model m --score none --ensemble 1
says '--coverage=false' err
briefly --model m --score dot --encoder 8 --ensemble 1
says '--decoder 16' err
{ cat words.tsv && printf '%0300d\tA\n' 0 | sed 's/00/0 /'; } >long-line.tsv
refuses 'line 65: the text has 300 tokens' train --data long-line.tsv --model m

# A training that goes wrong costs no model.
refuses 'chosen was kept and the new model is chosen.new; --replace' train --data words.tsv --model chosen --rate 1e-6 --epochs 1
cmp chosen given
refuses 'nothing was learned' train --data words.tsv --model chosen --rate 1e-6 --epochs 1 --replace
cmp chosen chosen.new

refuses '--heads is no setting of the recurrent network' train --data words.tsv --model m --score dot --heads 2
refuses 'is also an input' train --data words.tsv --validation-data pairs.tsv --model pairs.tsv

refuses 'is also an input' train --data pairs.tsv --model ./pairs.tsv
refuses 'is also an input' align --model m --output m ад
refuses 'replaces no file but a model: references.tsv' train --data pairs.tsv --model references.tsv
same 'ab\tX\nab\tB A\nabc\tC B A A\n' references.tsv
refuses 'trian' trian
refuses 'name a command'
refuses 'cosine' train --data pairs.tsv --model m --score cosine
refuses 'seq2seq: pairs.tsv: this is not a safetensors file' predict --model pairs.tsv
refuses 'seq2seq: cannot read missing.tsv' train --data missing.tsv --model m
echo 'no tab here' >>pairs.tsv
refuses 'seq2seq: pairs.tsv: line 4: expected' train --data pairs.tsv --model m
