mod compare;
mod theorems;
