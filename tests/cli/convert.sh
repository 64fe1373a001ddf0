#!/usr/bin/env bash
# Converting, and training and predicting on text files directly.
# shellcheck source=tests/support/cli.sh
source "$SOURCE/tests/support/cli.sh"

awk 'BEGIN {
  print "size,town,age,sold"
  split("Oslo Lima Bern", towns)
  for (row = 1; row <= 300; row++)
    print (row * 37 % 101) / 8 "," towns[row % 3 + 1] "," (row % 17 ? row % 23 : "") "," (row * 37 % 101 + row % 7 * 9 > 70 ? "yes" : "no")
}' >houses.csv
lockstep convert houses.csv --missing mean -o houses.h5

# Compression and pipes change nothing; damage is never read as a shorter file.
for packer in gzip bzip2 xz zstd; do
  need_command "$packer"
  "$packer" -c <houses.csv >packed
  lockstep convert packed --missing mean -o same.h5 --force
  cmp houses.h5 same.h5
  { head -n 100 houses.csv | "$packer" -c && tail -n +101 houses.csv | "$packer" -c; } |
    lockstep convert - --missing mean -o same.h5 --force
  cmp houses.h5 same.h5
  head -c -5 packed >short
  refused 'cannot read short' lockstep convert short --missing mean -o never.h5
done
{ gzip -c <houses.csv | head -c -8 && printf '0000' && gzip -c <houses.csv | tail -c 4; } >damaged
refused 'gzip data is damaged' lockstep convert damaged --missing mean -o never.h5

# Outputs.
refused 'houses.h5 exists' lockstep convert houses.csv -o houses.h5
refused 'also an input' lockstep convert houses.csv -o houses.csv --force
refused 'line 18, column "age": the value is missing' lockstep convert houses.csv -o never.h5 --shards 2
expect 0 lockstep inspect houses.csv
contains err 'column "age" has no value in 17 of 300 rows'
refused 'absent.csv' lockstep convert absent.csv -o never.h5
equal "$(find . -name '*never*' -o -name '.lockstep*')" ""
lockstep convert houses.csv --missing mean -o part.h5 --shards 4
refused 'part-0003.h5 is left from a larger set' lockstep convert houses.csv -o part.h5 --shards 3 --force
on_ranks 2 convert part-*.h5 -o 'own-{rank}.h5' --shards 2

# R spells what pandas wrote otherwise, in features and in labels.
printf 'paid,y\nTrue,True\nFalse,False\nTrue,True\nFalse,False\n' >pandas.csv
sed '2,$s/.*/\U&/' pandas.csv >r.csv
lockstep train pandas.csv -o paid.h5
truth=$(lockstep predict paid.h5 pandas.csv --json)
equal "$(lockstep predict paid.h5 r.csv --json)" "$truth"
lockstep convert r.csv -o r.h5
refused 'other spellings of levels' lockstep predict paid.h5 r.h5

# Text, converted files and shards are the same rows, and each kind of model reads new text alike.
steps=(--method sgd --step 0.01 --epochs 3 --batch 32 --force)
printf 'AGE;Town;size\n;Bern;2,5\n4;Rome;10\n' >new.csv
predicted() {
  lockstep predict "$@" -o predicted.csv --write margins --force 2>notes >/dev/null || return
  tail -n +2 predicted.csv | awk -F, '{ sum += NR * $NF } END { printf "%.17g", sum }'
}
lockstep train houses.csv --missing mean -o direct.h5 "${steps[@]}"
truth=$(predicted direct.h5 new.csv)
contains notes 'never saw, such as "Rome", in 1 of 2 rows'
lockstep train part-*.h5 -o model.h5 "${steps[@]}"
close_to "$(predicted model.h5 new.csv)" "$truth" 1e-12
on_ranks 2 train 'own-{rank}.h5' -o model.h5 "${steps[@]}"
close_to "$(predicted model.h5 new.csv)" "$truth" 1e-9
on_ranks 3 train - --missing mean -o model.h5 "${steps[@]}" <houses.csv
close_to "$(predicted model.h5 new.csv)" "$truth" 1e-9
for like in direct.h5 houses.h5; do
  lockstep convert new.csv --like "$like" -o new.h5 --force
  close_to "$(predicted direct.h5 new.h5)" "$truth" 1e-12
done
refused 'line 18, column "age"' on_ranks 3 train houses.csv -o never.h5

# A test file that never uses column 0 or the last one.
printf '1 0:1 1:2\n-1 2:1 3:1\n' >zero.svm
printf '1 1:2\n' >test.svm
printf '1 0:0 1:2 3:0\n' >whole.svm
lockstep train zero.svm -o model.h5 "${steps[@]}"
truth=$(predicted model.h5 whole.svm)
holds "$truth > 0"
equal "$(predicted model.h5 test.svm)" "$truth"
lockstep convert test.svm -o test.h5
refused 'another index base' lockstep predict model.h5 test.h5

printf '1,2.5\n2,2.5\n' >constant.csv
refused 'every label is 2.5, so there is nothing to learn' lockstep train constant.csv -o never.h5

# Without a header, coefficients carry the numbers that --x and --y use.
printf '1 5 2 7\n0 3 8 1\n' >bare.txt
numbered() {
  lockstep train bare.txt --y 1 "$@" -o model.h5 "${steps[@]}" >/dev/null || return
  lockstep inspect model.h5 --coefficients | tail -n +3 | cut -d, -f1 | xargs
}
equal "$(numbered)" "2 3 4"
equal "$(numbered --x 4,2)" "column4 column2"

# A table of numbers becomes its file's matrix as it is read, also when a late value needs a wider type.
awk 'BEGIN { for (row = 1; row <= 40000; row++) print row % 251 "," (row == 30000 ? 0.5 : row % 7) "," (row == 35000 ? 0.1 : row % 3) "," row % 2 }' >long.csv
(umask 027 && lockstep convert long.csv -o long.h5)
equal "$(stat -c %a long.h5) $(find . -name '.long*')" "640 "
lockstep convert long.csv -o halves.h5 --shards 2
lockstep train halves-*.h5 -o model.h5 "${steps[@]}"
lockstep predict model.h5 halves-*.h5 -o halves.csv
for same in long.h5 long.csv; do
  lockstep predict model.h5 "$same" -o same.csv --force
  cmp halves.csv same.csv
done
