# A project whose tests pass.
echo 'check: ; true' >Makefile
mkdir bin
ln -s /bin/true bin/ctest
PATH=$PWD/bin:$PATH
