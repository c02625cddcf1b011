- name: stretched
  when: debt / income > 0.6
  then: default
- name: light
  when: debt / income < 0.3
  then: repaid
- name: low income
  when: income < 50000
  then: default
