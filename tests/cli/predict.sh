#!/usr/bin/env bash
# predict and inspect, on tables small enough to check by eye.
source "$SOURCE/tests/support/cli.sh"

# figure KEY: a number from the JSON in `out`.
figure() { sed -nE "s/.*\"$1\": \[?([^],}]*).*/\1/p" out | head -n 1; }

# Labels, names and ids that a spreadsheet or a careless JSON writer would take for something else.
cat >train.csv <<'CSV'
key,"=size ""x""",kind
a,-3,=1+1
"b,c",-2,=1+1
@d,-1,"no, ""never"""
-5,1,=1+1
-e,2,"no, ""never"""
007,3,"no, ""never"""
CSV
expect 0 lockstep train train.csv --id key -o model.h5
expect 0 lockstep predict model.h5 train.csv --write labels -o labels.csv --json
diff - labels.csv <<'CSV'
id,label
a,'=1+1
"b,c",'=1+1
'@d,'=1+1
-5,"no, ""never"""
'-e,"no, ""never"""
007,"no, ""never"""
CSV
close_to "$(figure accuracy)" 4/6 1e-15
close_to "$(figure auc)" 8/9 1e-15

expect 0 lockstep inspect model.h5 --json
contains out '"column_names": \["=size \\"x\\""\]'
contains out '"classes": \["=1\+1", "no, \\"never\\""\]'
contains out '"stop": "converged"'
expect 0 lockstep inspect model.h5 -o coefficients.csv
slope=$(sed -n "s/^\"'=size \"\"x\"\"\",//p" coefficients.csv)
intercept=$(sed -n 's/^(intercept),//p' coefficients.csv)

# Without labels or -o, the table goes to standard output.
printf 'key,"=size ""x"""\nnew,2.5\n' >new.csv
expect 0 lockstep predict model.h5 new.csv
equal "$(head -n 1 out)" 'id,label,probability_=1+1,"probability_no, ""never"""'
truth=$(awk "BEGIN { printf \"%.17g\", 1 / (1 + exp(-($slope) * 2.5 - ($intercept))) }")
close_to "$(sed -n '2s/.*,//p' out)" "$truth" 1e-14

expect 0 lockstep inspect train.csv --id key --json
equal "$(figure rows) $(figure columns) $(figure mean) $(figure least) $(figure greatest)" "6 1 0 -3 3"
close_to "$(figure deviation) ^ 2" 28/6 1e-14

refused 'labels.csv exists' lockstep predict model.h5 train.csv -o labels.csv
refused 'also an input' lockstep predict model.h5 train.csv -o train.csv --force
refused 'also an input' lockstep predict model.h5 train.csv -o model.h5 --force
refused 'also an input' lockstep inspect model.h5 -o model.h5 --force
refused 'gives no means' on_ranks 2 predict model.h5 train.csv --write means
refused 'not a Lockstep model' lockstep predict train.csv model.h5
refused 'only a model' lockstep inspect train.csv --coefficients

# Exposure applies to new rows: twice the time, twice the claims.
printf 'x,years,claims\n0,1,1\n0,3,5\n1,2,1\n1,2,0\n' >claims.csv
expect 0 lockstep train claims.csv --exposure years --l2 0 --tol 1e-13 -o claims.h5
printf 'years,x\n2,0\n8,1\n' >policies.csv
expect 0 lockstep predict claims.h5 policies.csv -o expected.tsv
close_to "$(sed -n 2p expected.tsv)" 3 1e-6
close_to "$(sed -n 3p expected.tsv)" 2 1e-6

# A row of empty cells is left out, so the others carry their numbers. At the end of the file it shifts nothing.
printf 'a,b,y\n1,4,0.5\n3,1,1.5\n4,4,2.5\n' >few.csv
expect 0 lockstep train few.csv -o few.h5
printf 'a,b\n1,4\n,\n\n3,1\n,\n' >holed.csv
expect 0 lockstep predict few.h5 holed.csv
equal "$(tail -n +2 out | cut -d , -f 1 | xargs)" '1 3'
contains err 'left out 1 row in which every cell is empty'
printf 'a,b\n1,4\n3,1\n,\n' >padded.csv
expect 0 lockstep predict few.h5 padded.csv
equal "$(head -n 1 out)" mean

# Ranks and streaming change no byte, with enough rows for several pieces on each rank.
awk 'BEGIN { print "id,a,b,y"
             for (i = 0; i < 150000; i++) print "row" i "," i % 17 "," i % 5 ",c" (i % 17 + i % 7) % 3 }' >many.csv
expect 0 lockstep convert many.csv --id id -o many.h5
expect 0 lockstep train many.h5 --method sgd --epochs 1 -o softmax.h5
expect 0 lockstep predict softmax.h5 many.h5 -o one.csv
mv out one.txt
cmp <(cut -d, -f1 many.csv) <(cut -d, -f1 one.csv)
expect 0 on_ranks 3 predict softmax.h5 many.h5 -o three.csv --memory 2M
cmp one.csv three.csv
cmp one.txt out

# Rows that memory would hold pass through small blocks, with nothing said and nothing changed.
for sparse in "" --nonzeros=20; do
  expect 0 lockstep generate -o large.h5 --rows 120000 --columns 50 ${sparse:+"$sparse"} --force
  expect 0 lockstep train large.h5 --method sgd --max-steps 20 -o logistic.h5 --force
  expect 0 lockstep predict logistic.h5 large.h5 --threads 1 -o passing.h5 --force
  lacks err streaming
  mv out passing.txt
  expect 0 lockstep predict logistic.h5 large.h5 --threads 3 -o held.h5 --force
  cmp passing.h5 held.h5
  cmp passing.txt out
done

# They are not scanned, and a bad value is still named.
expect 0 lockstep generate -o large.h5 --rows 120000 --columns 50 --force
expect 0 "$TOOLS/spoil" last-value large.h5
refused 'large.h5: the value in row 119999, column 49 .* is NaN' lockstep predict logistic.h5 large.h5 --threads 1
expect 0 lockstep predict logistic.h5 large.h5 --threads 1 --missing zero

# A full disk leaves nothing behind.
mkdir full
small_disk() (ulimit -f 500 && lockstep "$@")
for name in full/out.csv full/out.h5; do
  expect 1 small_disk predict softmax.h5 many.h5 -o $name
  contains err "cannot write .*$name"
done
equal "$(ls -A full)" ""
